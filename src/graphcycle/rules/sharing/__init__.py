"""What a journal that several machines share records of them."""
