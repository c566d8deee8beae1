lasting:
  A name with an underscore changes: [client/my_api/reach a name that no setting holds]
  An alias with a dot does not resolve: [client/web/reach a dotted alias that no setting holds]
  With `expose`, only the declared ports answer: [client/my_api/reach a port that is not exposed]
