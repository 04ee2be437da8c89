"""What people see: cards, buttons, lists, charts and exports."""
