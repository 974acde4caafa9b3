/* The assignor of a job's group, whose members are processes and whose partitions are tasks. Stages
 * differ in cost, so each is spread evenly by itself. A task stays where it is if that allows, and
 * one that must move goes to nobody until its owner has given it up. */
#pragma once

#include "client/consumer/assignor.h"

/* For a struct dealer, whose context is the sealed pipeline. */
void deal_tasks(void *pipeline, struct plan *plan);
