"""What happened next: tracked orders, probes and price moves."""
