# The host reads a root layer with the micro guest's own reader, so both see the same files.
target_sources(rvf PRIVATE guest/micro/fs/erofs.c guest/micro/fs/erofs_attributes.c)
