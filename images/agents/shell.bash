# The shell is the base's own, so there is nothing to fetch.
