"""Several scores at once: on common steps, in one test, and with p-values adjusted for their number."""
