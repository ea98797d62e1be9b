// The workers that run nothing: a spare, started ahead, and a spent one that is on its way out. A
// GPU's context takes tenths of a second to make and to destroy, which cells need not wait for.
#pragma once

#include "engine/worker_link.h"

// Empty when zeroed.
typedef struct {
    WorkerLink spare, spent;
} Standby;

// Starts a spare, unless there is one that is alive and has the present environment.
bool standby_start(Standby *standby, Toolchain *tools, const DeviceChoice *device,
                   Failure *failure);
// Moves the spare into `worker`, which is not running, starting it first if need be.
bool standby_take(Standby *standby, WorkerLink *worker, Toolchain *tools,
                  const DeviceChoice *device, Failure *failure);
// Kills a worker without waiting for its end. Harmless when it is not running.
void standby_retire(Standby *standby, WorkerLink *worker);
// Waits until the spent worker has given back all that it held.
void standby_collect(Standby *standby);
void standby_stop(Standby *standby);
