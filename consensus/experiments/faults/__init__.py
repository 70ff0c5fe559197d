"""What a council decides as more and more of its seats are made faulty."""
