libbroker_la_SOURCES +=

include broker/api/local.mk
include broker/cluster/local.mk
include broker/group/local.mk
include broker/replica/local.mk
include broker/settings/local.mk
