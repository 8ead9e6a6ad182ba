"""`mph view`: a page that shows every answer with its chat."""
