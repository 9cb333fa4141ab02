packages: [kit]
