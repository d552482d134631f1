"""What a kernel asks of the host: printf and hostcall."""
