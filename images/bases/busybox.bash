# The busybox base is what every base has, and no more.
