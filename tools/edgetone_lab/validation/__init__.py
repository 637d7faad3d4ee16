"""Seeded studies of the method on simulated patients, and the page that reports them."""
