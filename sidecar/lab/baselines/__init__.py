"""The methods of the two papers, against which ours are measured."""
