module.exports = {
  apps: ['fork', 'cluster'].map((mode) => ({
    name: mode,
    script: 'src/service.js',
    exec_mode: mode,
    env: { NOTES: `${mode}.txt` },
    autorestart: false,
    wait_ready: true,
    listen_timeout: 60_000,
    kill_timeout: 30_000,
  })),
};
