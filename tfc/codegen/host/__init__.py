"""Writing the host's part of a plan: guards, memory, commands and control flow."""
