"""Four parts as one model: building, answering, caching features, saving and loading."""
