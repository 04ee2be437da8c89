"""What it takes to run the real `parley` process with nothing but loopback around it."""
