/* The file that rdl_runtime_checkpoint() writes. */
#ifndef ROUNDEL_ACTOR_CHECKPOINT_H
#define ROUNDEL_ACTOR_CHECKPOINT_H

#include "base/archive.h"

extern const archive_format checkpoint_format;

#endif
