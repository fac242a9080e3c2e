"""A regular package, or the `tests` that baycomp installs would hide `tests.support`."""
