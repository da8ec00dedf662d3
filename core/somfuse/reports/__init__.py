"""What a whole model tells its users: of its units, its clusters, and the groups in another table."""
