"""Changes in place, and views. They end here: each becomes a new value, so the IR and the passes stay functional."""
