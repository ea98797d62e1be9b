#include "engine/question.h"

#include "emit/emit.h"

void question_begin(Question *question, const JobCells *job, Side side,
                    const BuildSettings *settings) {
    *question = (Question){.settings = settings, .build.input.labels = &settings->compiler->labels};
    plan_begin(&question->plan, job, FORM_HOST, side);
}

void question_emit(Question *question) {
    plan_finish(&question->plan);
    emit_for_host(&question->plan.unit, &question->settings->compiler->tools,
                  &question->build.input);
}

bool question_ask(Question *question, Failure *failure) {
    const BuildSettings *settings = question->settings;
    Build *build = &question->build;
    bool ok = host_build_start(settings->compiler, build, settings->options, failure) &&
              host_build_finish(settings->compiler, build, settings->frontend, failure);
    if (ok && build->output.succeeded) object_read(&question->answers, build->output.binary);
    return ok;
}

void question_free(Question *question) {
    object_free(&question->answers);
    build_free(question->settings->compiler, &question->build);
    plan_free(&question->plan);
}
