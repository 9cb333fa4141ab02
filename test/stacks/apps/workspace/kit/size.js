// Only workers import this file, and its dependency.
import bytes from 'bytes';

export default (count) => bytes(count);
