"""The address space, devices, queues, signals, the command processor and the one clock."""
