module.exports = (value) => {
  if (value === 'fail') throw new TypeError('As asked.');
  return value;
};
