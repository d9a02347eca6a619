foreach(part fs/erofs fs/ninep host/virtio lib/format lib/random memory/fault memory/frames memory/heap
    memory/huge memory/space memory/user x86/paging)
  target_sources(micro_fixtures PRIVATE guest/micro/${part}.c)
endforeach()
