# The smallest size
# Each file in this folder is a plan. Users cannot change the values that it sets.
size: 1
