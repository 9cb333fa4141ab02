/** @jsx element */
export const element = (tag, props) => props;

export const valueOf = (n) => (<data value={n} />).value;
