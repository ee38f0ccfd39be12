"""What is stored: result folders, the journal and the model."""
