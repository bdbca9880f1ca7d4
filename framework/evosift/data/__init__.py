"""Tables, targets and datasets: what every other layer is handed."""
