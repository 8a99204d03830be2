"""Code hosts. `protocol` says what one offers, and `registry` is the only module that names one."""
