"""One `train` command: api, request, launch, plan, build, run, loop and recorder, in the order in which it happens."""
