"""Each contender's way of doing the same work against the same server."""
