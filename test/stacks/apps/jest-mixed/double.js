import { factor } from './factor';
import { valueOf } from './markup';

export default (n) => valueOf(n) * factor;
