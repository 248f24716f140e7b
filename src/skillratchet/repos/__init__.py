"""What a user's repository says: of its instruction file, and of tasks in its history."""
