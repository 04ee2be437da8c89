"""What Parley would have done with past messages. It acts on nothing, and stores nothing."""
