"""Files in, files out: readers, the store, verification, the stages and their Prefect flow."""
