"""Reading and updating parts of arrays: by slices, index arrays and masks."""
