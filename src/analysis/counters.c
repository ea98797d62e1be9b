#include "analysis/counters.h"

const AccessCounters access_counters[ACCESS_KINDS] = {
    [ACCESS_LOAD] = {"load", COUNTER_GLOBAL_LOAD_REQUESTS, COUNTER_GLOBAL_LOAD_SECTORS,
                     COUNTER_GLOBAL_LOAD_BYTES, COUNTER_SHARED_LOAD_REQUESTS,
                     COUNTER_SHARED_LOAD_BANK_CONFLICTS},
    [ACCESS_STORE] = {"store", COUNTER_GLOBAL_STORE_REQUESTS, COUNTER_GLOBAL_STORE_SECTORS,
                      COUNTER_GLOBAL_STORE_BYTES, COUNTER_SHARED_STORE_REQUESTS,
                      COUNTER_SHARED_STORE_BANK_CONFLICTS},
};

static double excess(double spent, double needed) {
    return spent >= 2 * needed ? spent - needed : 0;
}

double counts_waste(const Counts *counts) {
    const double *value = counts->value;
    double waste = 0;
    for (size_t i = 0; i < ACCESS_KINDS; i++) {
        const AccessCounters *access = &access_counters[i];
        double sectors = value[access->global_sectors], passes = value[access->shared_requests];
        if (sectors > COALESCED_SECTORS * value[access->global_requests])
            waste += excess(sectors, value[access->global_bytes] / SECTOR_BYTES);
        waste += excess(passes + value[access->bank_conflicts], passes);
    }
    return waste;
}
