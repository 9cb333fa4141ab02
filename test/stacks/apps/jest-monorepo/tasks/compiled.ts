import { defineTask } from 'overtree';

/** .swcrc defines it. */
declare const COMPILER: string | undefined;

class Model {
  constructor(values: object) {
    Object.assign(this, values);
  }
}

/** Some compilers, with some settings, reset the field after `Model` has set it. */
class Row extends Model {
  field!: number;
}

export const compiled = defineTask({
  name: 'compiled',
  module: __filename,
  run: (field: number) => ({ field: new Row({ field }).field, swc: typeof COMPILER === 'string' }),
});
