//! The wait loop, waiter queue and call-site table beneath spinpark.
