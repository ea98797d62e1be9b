// Prints what CUPTI reports of workload.cu, as JSON. record.sh builds and runs it.
//
//     record activity    each activity record's bytes, with the name that it refers to
//     record metrics     the value of each metric in the table of counters, for each launch
#include "worker/measure/counters_metrics.h"
#include "worker/measure/range_profiler.h"

#include <cupti.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        int error = (call);                                                                        \
        if (error) exit(fprintf(stderr, "%s returned %d\n", #call, error) != 0);                   \
    } while (0)

enum { BUFFER_SIZE = 1 << 20 };

void traced_work(void);
const char *counted_launch(int index);

// The two things that the range profiler needs of a worker.
void *device_cupti_symbol(const char *name) {
    return dlsym(RTLD_DEFAULT, name);
}

void *worker_driver_symbol(const char *name) {
    return dlsym(RTLD_DEFAULT, name);
}

static void print_record(const CUpti_Activity *record) {
    static const char *separator = "";
    const char *name = "";
    size_t size = sizeof *record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        size = sizeof(CUpti_ActivityKernel10);
        name = ((const CUpti_ActivityKernel10 *)record)->name;
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: size = sizeof(CUpti_ActivityMemcpy6); break;
    case CUPTI_ACTIVITY_KIND_MEMSET: size = sizeof(CUpti_ActivityMemset4); break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        size = sizeof(CUpti_ActivityUnifiedMemoryCounter3);
        break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        size = sizeof(CUpti_ActivityAPI);
        cuptiGetCallbackName(record->kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                 ? CUPTI_CB_DOMAIN_RUNTIME_API
                                 : CUPTI_CB_DOMAIN_DRIVER_API,
                             ((const CUpti_ActivityAPI *)record)->cbid, &name);
        break;
    default: break;
    }
    printf("%s\n  {\"name\": \"%s\", \"bytes\": \"", separator, name ? name : "");
    for (size_t i = 0; i < size; i++)
        printf("%02x", ((const uint8_t *)record)[i]);
    printf("\"}");
    separator = ",";
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = calloc(1, BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *max_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    flockfile(stdout);
    while (used && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        print_record(record);
    funlockfile(stdout);
    free(buffer);
}

static void record_activity(void) {
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER};
    CUpti_ActivityUnifiedMemoryCounterConfig migration[] = {
        {.kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD},
        {.kind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH}};
    for (size_t i = 0; i < 2; i++) {
        migration[i].scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
        migration[i].enable = 1;
    }
    printf(" \"records\": [");
    CHECK(cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
    CHECK(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        CHECK(cuptiActivityEnable(kinds[i]));
    if (cuptiActivityConfigureUnifiedMemoryCounter(migration, 2) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER))
        fputs("this system does not report migration\n", stderr);
    traced_work();
    CHECK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    printf("\n ]");
}

static void check_profiler(const char *obstacle) {
    if (obstacle) exit(fprintf(stderr, "no counters: %s\n", obstacle) != 0);
}

static void record_metrics(void) {
    const char *names[MOST_METRICS];
    double values[MOST_METRICS];
    size_t count = metrics_list(names);
    CUcontext context;
    CHECK(cuCtxGetCurrent(&context));
    printf(" \"launches\": {");
    const char *kernel;
    for (int index = 0; (kernel = counted_launch(index)); index++) {
        CHECK(cudaDeviceSynchronize());
        check_profiler(range_profiler_begin(context, names, count));
        counted_launch(index);
        check_profiler(range_profiler_end(values));
        range_profiler_release();
        printf("%s\n  \"%s\": {", index ? "," : "", kernel);
        for (size_t i = 0; i < count; i++) {
            printf("%s\n   \"%s\": ", i ? "," : "", names[i]);
            printf(isfinite(values[i]) ? "%.17g" : "null", values[i]);
        }
        printf("\n  }");
    }
    printf("\n }");
}

int main(int count, char **arguments) {
    struct cudaDeviceProp device;
    uint32_t version = 0;
    CHECK(cudaFree(NULL));
    CHECK(cudaGetDeviceProperties(&device, 0));
    CHECK(cuptiGetVersion(&version));
    printf("{\n \"made_by\": \"tests/cupti/record.sh\",\n \"device\": \"%s\",\n \"cupti\": %u,\n",
           device.name, version);
    if (count > 1 && strcmp(arguments[1], "activity") == 0)
        record_activity();
    else
        record_metrics();
    printf("\n}\n");
}
