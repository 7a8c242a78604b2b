"""From activities and falls to alerts, daily totals and their store."""
