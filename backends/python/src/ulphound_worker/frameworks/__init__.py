"""The frameworks that come with ulphound. Each module is imported only by its own worker."""
