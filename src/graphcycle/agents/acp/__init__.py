"""Any Agent Client Protocol agent as a worker, with its whole process in our sandbox."""
