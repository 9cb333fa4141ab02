import type { NextConfig } from 'next';
import { withOvertree } from 'overtree/next';

const config: NextConfig = { output: 'standalone' };

export default withOvertree(config);
