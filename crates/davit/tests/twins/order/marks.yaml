lasting:
  A name leads only to healthy containers: [stranger/unhealthy/be reached]
  A hook runs as the container's user: [hooks/user of a hook]
  A container that succeeds is started again: [counter/retried/run again after success]
  A restart loses the files outside mounts: [crasher/find its file outside any mount]
  A tmpfs keeps its files over a restart: [crasher/find its file in a tmpfs]
without auto:
  A service that is never to be restarted is not yet a Job by itself: [counter/once/run again after success]
