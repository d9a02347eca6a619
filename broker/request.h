/* How every connection begins: one request, which says what it is to become. */
#pragma once

#include "broker/connection.h"

extern const struct service request_service;
