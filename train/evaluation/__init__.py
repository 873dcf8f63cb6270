"""Scoring networks and predictions against labels."""
