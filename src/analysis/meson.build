analysis_sources = files(
  'benchmark_warnings.c',
  'comparison.c',
  'counters.c',
  'counters_advice.c',
  'format.c',
  'profile.c',
  'regression.c',
  'result.c',
  'sweep.c',
  'timeline.c',
  'timeline_advice.c',
)
