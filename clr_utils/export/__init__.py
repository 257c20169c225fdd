"""One task, outside its model folder."""
