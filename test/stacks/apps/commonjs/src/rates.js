exports.rate = () => 2;
