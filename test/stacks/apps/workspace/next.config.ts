import { withOvertree } from 'overtree/next';

export default withOvertree({
  output: 'standalone',
  env: { SHOP: 'Tea' },
  serverExternalPackages: ['ms', 'bytes'],
});
