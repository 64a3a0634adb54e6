"""What is known of drugs: names, classes, interactions and doses."""
