// A worker is never used for two programs, and the spare has run nothing, so taking it is the same
// as starting one. At most one worker is spent: retiring another waits for it first.
#include "engine/standby.h"

bool standby_start(Standby *standby, Toolchain *tools, const DeviceChoice *device,
                   Failure *failure) {
    WorkerLink *spare = &standby->spare;
    // The driver reads its variables once, as it starts.
    if (!subprocess_ended(&spare->process) && worker_has_environment(spare)) return true;
    standby_retire(standby, spare);
    return worker_start(spare, tools, device, failure);
}

bool standby_take(Standby *standby, WorkerLink *worker, Toolchain *tools,
                  const DeviceChoice *device, Failure *failure) {
    if (!standby_start(standby, tools, device, failure)) return false;
    *worker = standby->spare;
    standby->spare = (WorkerLink){0};
    return true;
}

void standby_retire(Standby *standby, WorkerLink *worker) {
    if (!worker->process.pid) return;
    worker_dismiss(worker);
    standby_collect(standby);
    standby->spent = *worker;
    *worker = (WorkerLink){0};
}

void standby_collect(Standby *standby) {
    worker_stop(&standby->spent);
}

void standby_stop(Standby *standby) {
    standby_retire(standby, &standby->spare);
    standby_collect(standby);
}
